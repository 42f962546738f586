summary: External Secrets Operator, reading Secrets Manager and Parameter Store
notes:
  - It can list the names of all secrets. `PushSecret`, and finding parameters by tag, need more
    actions, which you add with `--statements`.
  - The action for `--key` is the one that both stores need; the operator's pages list none.
checked:
  - source: external-secrets/external-secrets docs/provider/aws-secrets-manager.md
    version: commit 0153477f97a6
  - source: external-secrets/external-secrets docs/provider/aws-parameter-store.md
    version: commit 057f38087fa3
  - source: external-secrets/external-secrets docs/introduction/getting-started.md
    version: commit 0ded781c86ef
needs: [secret, parameter]
statements:
  # A batch still needs GetSecretValue on each secret in it.
  - Sid: FindSecrets
    Action: [secretsmanager:BatchGetSecretValue, secretsmanager:ListSecrets]
    Resource: "*"
  - Sid: ReadSecrets
    Action:
      - secretsmanager:DescribeSecret
      - secretsmanager:GetResourcePolicy
      - secretsmanager:GetSecretValue
      - secretsmanager:ListSecretVersionIds
    Resource: "{secret}"
  - Sid: ReadParameters
    Action: ssm:GetParameter*
    Resource: "{parameter}"
  - Sid: Decrypt
    Action: kms:Decrypt
    Resource: "{key}"
