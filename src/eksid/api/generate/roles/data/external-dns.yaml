summary: ExternalDNS, with Route 53
notes:
  - The chart names the service account after the release, and has no namespace of its own.
  - Give ExternalDNS the same zones in `--zone-id-filter`, since it can still list the others.
checked:
  - source: kubernetes-sigs.github.io/external-dns/v0.23.0/docs/tutorials/aws/
    version: v0.23.0
  - source: kubernetes-sigs/external-dns charts/external-dns/templates/_helpers.tpl
    version: commit 07023d69c7e5
needs: hostedZone
statements:
  - Sid: FindZones
    Action: route53:ListHostedZones
    Resource: "*"
  - Sid: KeepRecords
    Action:
      - route53:ChangeResourceRecordSets
      - route53:ListResourceRecordSets
      - route53:ListTagsForResources
    Resource: "{hostedZone}"
