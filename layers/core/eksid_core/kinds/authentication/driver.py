"""The authentication mode in EKS."""

from eksid_core.adapters.aws import Later
from eksid_core.kinds.driver import Driver
from eksid_core.kinds.switch import Present
from eksid_core.planning.resources import Live


class AuthenticationDriver(Driver[Present]):
    """Starts the cluster update that enables access entries."""

    def _read(self, name: str, ref: str) -> Live | None:
        return Live(Present()) if self.cluster.has_access_entries else None

    def _create(self, name: str, want: Present) -> None:
        if self.cluster.status == "UPDATING":
            raise Later("The cluster is being updated, and takes one update at a time.")
        self.eks.update_cluster_config(
            name=self.cluster.id.name, accessConfig={"authenticationMode": "API_AND_CONFIG_MAP"}
        )
