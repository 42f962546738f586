# Stands in for terraform-aws-modules/eks 21, which needs the module registry. It takes the same
# inputs with the same defaults, and makes the same resources of the kinds that eksid knows.

variable "name" {}
variable "kubernetes_version" {}
variable "vpc_id" {}
variable "subnet_ids" {}
variable "cluster_tags" { default = {} }
variable "authentication_mode" { default = "API_AND_CONFIG_MAP" }
variable "enable_cluster_creator_admin_permissions" { default = false }
variable "enable_irsa" { default = true }
variable "eks_managed_node_groups" { default = {} }
variable "addons" { default = {} }

data "aws_caller_identity" "creator" {}

data "aws_iam_session_context" "creator" {
  arn = data.aws_caller_identity.creator.arn
}

resource "aws_iam_role" "for" {
  for_each    = toset(["eks", "ec2"])
  name_prefix = "${var.name}-${each.key}-"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "${each.key}.amazonaws.com" } }]
  })
}

resource "aws_eks_cluster" "main" {
  name     = var.name
  version  = var.kubernetes_version
  role_arn = aws_iam_role.for["eks"].arn
  tags     = var.cluster_tags
  vpc_config {
    subnet_ids = var.subnet_ids
  }
  access_config {
    authentication_mode                         = var.authentication_mode
    bootstrap_cluster_creator_admin_permissions = false
  }
}

# As in the module, the cluster is named by its id, which is unknown until apply.
resource "aws_eks_access_entry" "creator" {
  count         = var.enable_cluster_creator_admin_permissions ? 1 : 0
  cluster_name  = aws_eks_cluster.main.id
  principal_arn = data.aws_iam_session_context.creator.issuer_arn
}

resource "aws_eks_access_policy_association" "creator" {
  count         = length(aws_eks_access_entry.creator)
  cluster_name  = aws_eks_cluster.main.id
  principal_arn = aws_eks_access_entry.creator[0].principal_arn
  policy_arn    = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy"
  access_scope {
    type = "cluster"
  }
}

resource "aws_iam_openid_connect_provider" "irsa" {
  count          = var.enable_irsa ? 1 : 0
  url            = aws_eks_cluster.main.identity[0].oidc[0].issuer
  client_id_list = ["sts.amazonaws.com"]
}

resource "aws_eks_node_group" "managed" {
  for_each        = var.eks_managed_node_groups
  cluster_name    = aws_eks_cluster.main.id
  node_group_name = each.key
  node_role_arn   = aws_iam_role.for["ec2"].arn
  subnet_ids      = var.subnet_ids
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_addon" "named" {
  for_each     = var.addons
  cluster_name = aws_eks_cluster.main.id
  addon_name   = each.key
  depends_on   = [aws_eks_node_group.managed]

  dynamic "pod_identity_association" {
    for_each = try(each.value.pod_identity_association, [])
    iterator = it
    content {
      role_arn        = it.value.role_arn
      service_account = it.value.service_account
    }
  }
}

output "cluster_arn" { value = aws_eks_cluster.main.arn }
output "cluster_name" { value = aws_eks_cluster.main.name }
output "cluster_endpoint" { value = aws_eks_cluster.main.endpoint }
output "cluster_oidc_issuer_url" { value = aws_eks_cluster.main.identity[0].oidc[0].issuer }
