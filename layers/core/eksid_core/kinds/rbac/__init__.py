"""The Kubernetes objects of one custom access policy."""

from eksid_core.kinds.kind import Kind
from eksid_core.kinds.rbac.driver import RbacDriver
from eksid_core.kinds.rbac.rules import Rbacs

KIND = Kind(Rbacs(), RbacDriver)
