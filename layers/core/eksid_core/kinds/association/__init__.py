"""Pod Identity associations: one role for each service account."""

from eksid_core.kinds.association.access import AssociationAccess
from eksid_core.kinds.association.driver import AssociationDriver
from eksid_core.kinds.association.explain import LINKS
from eksid_core.kinds.association.rules import Associations
from eksid_core.kinds.kind import Kind

KIND = Kind(Associations(), AssociationDriver, LINKS, AssociationAccess())
