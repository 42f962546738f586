import pytest

from eksid_core.model.arns import Arn


def test_an_arn_is_split_at_its_first_five_colons():
    arn = Arn.parse("arn:aws-cn:iam::111122223333:role/a:b/c/api")

    assert arn == ("aws-cn", "iam", "", "111122223333", "role/a:b/c/api")
    assert (arn.type, arn.path_and_name, arn.name) == ("role", "a:b/c/api", "api")


@pytest.mark.parametrize("text", ["", "role/api", "arn:aws:iam"])
def test_the_parts_that_a_text_lacks_are_empty(text):
    arn = Arn.parse(text)

    assert (arn.account, arn.resource, arn.name) == ("", "", "")
