"""An administrator's boto3 clients, which know nothing of the user's profiles."""

import os
import threading
from collections.abc import Callable
from typing import Any

import boto3
import botocore.session
from botocore.config import Config
from moto.utilities.utils import get_partition

from eksid.sandbox.aws import DEFAULT_ACCOUNT, FakeAws
from eksid.sandbox.aws.callers import ADMINISTRATOR
from eksid.sandbox.stack.organization import ACCESS_ROLE


class Clients:
    """A cache of clients, one for each service, region and account."""

    def __init__(self, aws: FakeAws, url: str) -> None:
        self._aws = aws
        self._url = url
        self._session = _isolated_session()
        self._made: dict[tuple[str, str, str], Any] = {}
        self._lock = threading.Lock()

    def get(self, service: str, region: str, account: str) -> Any:
        with self._lock:
            if (service, region, account) not in self._made:
                make: Callable[..., Any] = self._session.client
                config = Config(retries={"total_max_attempts": 1}, proxies={}, read_timeout=900)
                role = f"arn:{get_partition(region)}:iam::{account}:role/{ACCESS_ROLE}"
                keys = {} if account == DEFAULT_ACCOUNT else self._aws.credentials(role)
                self._made[service, region, account] = make(
                    service,
                    region_name=region,
                    endpoint_url=self._url,
                    config=config,
                    **{name.lower(): value for name, value in keys.items()},
                )
            return self._made[service, region, account]

    def close(self) -> None:
        for client in self._made.values():
            client.close()


def _isolated_session() -> boto3.Session:
    core = botocore.session.Session(
        session_vars={
            "profile": (None, None, None, None),
            "config_file": (None, None, os.devnull, None),
            "credentials_file": (None, None, os.devnull, None),
        }
    )
    return boto3.Session(ADMINISTRATOR, ADMINISTRATOR, botocore_session=core)
