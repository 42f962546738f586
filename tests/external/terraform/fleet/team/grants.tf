resource "aws_eks_pod_identity_association" "api" {
  count           = 2
  cluster_name    = var.cluster
  region          = var.region
  namespace       = "payments"
  service_account = "api-${count.index}"
  role_arn        = var.roles.api
}

resource "aws_eks_access_entry" "deploy" {
  cluster_name      = var.cluster
  region            = var.region
  principal_arn     = var.roles.deploy
  kubernetes_groups = ["deployer"]
}

resource "aws_eks_access_policy_association" "deploy" {
  for_each      = { Edit = ["payments", "dev-*"], View = null }
  cluster_name  = var.cluster
  region        = var.region
  principal_arn = aws_eks_access_entry.deploy.principal_arn
  policy_arn    = "arn:aws:eks::aws:cluster-access-policy/AmazonEKS${each.key}Policy"
  access_scope {
    type       = each.value == null ? "cluster" : "namespace"
    namespaces = each.value
  }
}
