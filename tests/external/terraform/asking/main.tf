variable "changed" {
  default = false
}

provider "aws" {
  region                  = "us-east-1"
  skip_metadata_api_check = true
  default_tags {
    tags = { "eksid/clusters" = "env=prod" }
  }
}

provider "aws" {
  alias                   = "plain"
  region                  = "us-east-1"
  skip_metadata_api_check = true
}

locals {
  trust = { for service in ["pods.eks", "ec2"] : service => jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Service = "${service}.amazonaws.com" }
      Action    = ["sts:AssumeRole", "sts:TagSession"]
    }]
  }) }
}

module "team" {
  source   = "./team"
  for_each = toset(var.changed ? ["payments"] : ["payments", "search"])
  team     = each.key
  path     = var.changed ? "/elsewhere/" : "/apps/"
  trust    = local.trust["pods.eks"]
}

resource "aws_iam_role" "untrusting" {
  name               = "untrusting"
  path               = "/apps/"
  assume_role_policy = local.trust[var.changed ? "pods.eks" : "ec2"]
  tags               = { "eksid/pod-identity" = "payments/batch" }
}

resource "aws_iam_role" "untagged" {
  provider           = aws.plain
  name               = "untagged"
  assume_role_policy = local.trust["ec2"]
}

resource "terraform_data" "later" {
  input = { namespace = "payments", trust = local.trust["pods.eks"] }
}

resource "aws_iam_role" "late_tag" {
  name               = "late-tag"
  path               = "/apps/"
  assume_role_policy = local.trust["pods.eks"]
  tags               = { "eksid/pod-identity" = "${terraform_data.later.output.namespace}/late" }
}

resource "aws_iam_role" "late_trust" {
  name               = "late-trust"
  path               = "/apps/"
  assume_role_policy = terraform_data.later.output.trust
  tags               = { "eksid/pod-identity" = "payments/trusting" }
}

resource "aws_iam_role" "late_owner" {
  name               = "late-owner"
  path               = "/apps/"
  assume_role_policy = local.trust["pods.eks"]
  tags               = { "eksid/pod-identity" = "payments/owned", owner = terraform_data.later.id }
}

resource "aws_eks_cluster" "new" {
  provider = aws.plain
  name     = "new"
  role_arn = aws_iam_role.untagged.arn
  tags     = { env = "prod" }
  vpc_config {
    subnet_ids = ["subnet-1", "subnet-2"]
  }
  access_config {
    authentication_mode = "API"
  }
}
