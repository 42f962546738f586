locals {
  trust = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Service = "pods.eks.amazonaws.com" }
      Action    = ["sts:AssumeRole", "sts:TagSession"]
    }]
  })
}

resource "aws_iam_role" "this" {
  for_each           = toset(["cluster", "api", "reports", "deploy", "nodes"])
  name               = each.key
  path               = "/fleet/"
  assume_role_policy = local.trust
}

resource "aws_eks_cluster" "this" {
  for_each = { prod = "us-east-1", staging = "eu-west-1" }
  name     = each.key
  region   = each.value
  role_arn = aws_iam_role.this["cluster"].arn
  vpc_config {
    subnet_ids = ["subnet-1", "subnet-2"]
  }
  access_config {
    authentication_mode = "API"
  }
}

module "team" {
  source   = "./team"
  for_each = aws_eks_cluster.this
  cluster  = each.value.name
  region   = each.value.region
  roles    = { for name, role in aws_iam_role.this : name => role.arn }
}

resource "aws_eks_access_entry" "nodes" {
  cluster_name  = aws_eks_cluster.this["prod"].name
  principal_arn = aws_iam_role.this["nodes"].arn
  type          = "EC2_LINUX"
}
