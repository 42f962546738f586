summary: cert-manager's issuer for AWS Private CA
notes:
  - The service account is the EKS add-on's. The Helm chart names it after the release.
  - The policy covers every certificate authority.
checked:
  - source: awsdocs/amazon-eks-user-guide latest/ug/workloads/workloads-add-ons-available-eks.adoc
    version: commit 027430e09023
  - source: cert-manager/aws-privateca-issuer charts/aws-pca-issuer/templates/_helpers.tpl
    version: commit 6a1360eb4f4a
managedPolicies:
  - arn:{partition}:iam::aws:policy/AWSPrivateCAConnectorForKubernetesPolicy
