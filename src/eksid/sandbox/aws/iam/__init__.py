"""moto's IAM, with the rules that it lacks."""

from eksid.sandbox.aws.iam.directory import Directory, Principal
from eksid.sandbox.aws.iam.service import Iam

__all__ = ["Directory", "Iam", "Principal"]
