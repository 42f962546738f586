"""The trail that every account starts with, as most real ones do."""

from eksid.sandbox.aws.call import Call
from eksid_core.model.partitions import IAM_REGIONS

NAME = "sandbox"


def create_first_trail(call: Call) -> None:
    """Creates the account's trail. This waits for the first CloudTrail call, as S3 loads slowly."""
    from moto.cloudtrail.models import cloudtrail_backends
    from moto.s3.models import s3_backends

    region = IAM_REGIONS.get(call.partition, call.region)
    buckets, bucket = s3_backends[call.account][call.partition], f"trail-{call.account}"
    buckets.create_bucket(bucket, region)  # moto wants one only while it makes the trail
    trails = cloudtrail_backends[call.account][region]
    trails.create_trail(NAME, bucket, "", "", True, True, False, False, "", "", "", [])
    trails.start_logging(NAME)
    buckets.delete_bucket(bucket)
