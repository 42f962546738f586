# Refuses a pod labelled eksid/needs-credentials=true until EKS's webhook wires it for a role.
# The pod's controller then tries again. It needs Kubernetes 1.30. See docs/gating.md.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: eksid-require-credentials
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector:
      matchLabels:
        eksid/needs-credentials: "true"
    resourceRules:
      # Like the webhook, it sees only new pods: a running pod can always be changed and deleted.
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
  variables:
    - name: containers
      expression: object.spec.containers + object.spec.?initContainers.orValue([])
    # For Pod Identity and for IRSA: the token's volume, and the variable that leads an SDK to it.
    - name: tokens
      expression: >-
        {
          'eks-pod-identity-token': 'AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE',
          'aws-iam-token': 'AWS_WEB_IDENTITY_TOKEN_FILE'
        }
  validations:
    # One container is enough, since the webhook wires at once all that it is not told to skip.
    - expression: >-
        variables.containers.exists(container,
          container.?volumeMounts.orValue([]).exists(mount,
            mount.name in variables.tokens &&
            container.?env.orValue([]).exists(variable,
              variable.name == variables.tokens[mount.name])))
      reason: Forbidden
      messageExpression: >-
        'EKS has not wired this pod for an IAM role. If that lasts, run '
        + '`eksid explain --cluster CLUSTER --service-account '
        + request.namespace + '/' + object.spec.serviceAccountName + '`.'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: eksid-require-credentials
spec:
  policyName: eksid-require-credentials
  validationActions: [Deny]
