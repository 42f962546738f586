"""Reads service accounts' IRSA annotations as the Pod Identity associations to replace them."""

from collections.abc import Iterable

from eksid.api.mappings.syntax.sections import FieldPath
from eksid.api.migrate.rows import Found, SourceCluster, SourceRow
from eksid.api.migrate.values import Fields, Input
from eksid_core.kinds.association.spec import Association
from eksid_core.model.reasons import Reason
from eksid_core.planning.trust.statements import ANNOTATION, AUDIENCE

_AUDIENCE_ANNOTATION = "eks.amazonaws.com/audience"


def read(
    given: Input, objects: Iterable[tuple[FieldPath, Fields]], cluster: SourceCluster
) -> Found:
    """Returns a row for each service account that has the annotation."""
    found = Found("service-accounts", given.where)
    for path, fields in objects:
        place = given.place(path or ("metadata",))
        with found.trying(place):
            metadata = fields.fields("metadata")
            annotations = metadata.get("annotations")
            if isinstance(annotations, dict) and annotations.get(ANNOTATION):
                role = Fields({ANNOTATION: annotations[ANNOTATION]}).text(ANNOTATION)
                subject = f"{metadata.required('namespace')}/{metadata.required('name')}"
                place = f"{place} ({subject})"
                audience = str(annotations.get(_AUDIENCE_ANNOTATION, AUDIENCE))
                spec = Association(role)
                found.rows.append(
                    SourceRow(place, cluster, role, spec, subject, "annotation", audience)
                )
                for key in sorted(annotations):
                    if key.startswith("eks.amazonaws.com/") and key != ANNOTATION:
                        message = f"{key} is not carried over: it is only for IRSA."
                        found.say("note", place, Reason("not-carried-over", message))
    if found.rows:
        message = (
            "Pod Identity needs its agent, Linux EC2 nodes and roles that trust "
            "pods.eks.amazonaws.com. Keep the annotations until the pods have been restarted."
        )
        found.say("note", given.where, Reason("needs-pod-identity", message))
    return found
