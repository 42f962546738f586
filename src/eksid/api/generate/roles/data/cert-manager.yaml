summary: cert-manager, answering DNS-01 challenges in Route 53
notes:
  - It may change only TXT records.
checked:
  - source: cert-manager.io/docs/configuration/acme/dns01/route53/
    version: unversioned
  - source: cert-manager/website content/docs/configuration/acme/dns01/route53.md
    version: commit 0bf19d3ee589
needs: hostedZone
statements:
  - Sid: FindZones
    Action: route53:ListHostedZonesByName
    Resource: "*"
  - Sid: AnswerChallenges
    Action: [route53:ChangeResourceRecordSets, route53:ListResourceRecordSets]
    Resource: "{hostedZone}"
    Condition:
      ForAllValues:StringEquals:
        route53:ChangeResourceRecordSetsRecordTypes: TXT
  - Sid: AwaitChanges
    Action: route53:GetChange
    Resource: arn:{partition}:route53:::change/*
