# A new cluster whose access is eksid's. docs/terraform.md explains it.

variable "vpc_id" { type = string }
variable "subnet_ids" { type = list(string) }
variable "ebs_csi_role_arn" { type = string }
variable "ready_function_arn" { type = string }

module "eks" {
  source  = "terraform-aws-modules/eks/aws"
  version = "~> 21.19"

  name               = "prod"
  kubernetes_version = "1.34"
  cluster_tags       = { env = "prod" }
  vpc_id             = var.vpc_id
  subnet_ids         = var.subnet_ids

  authentication_mode                      = "API"
  enable_cluster_creator_admin_permissions = false
  enable_irsa                              = false

  eks_managed_node_groups = { general = {} }

  addons = {
    vpc-cni    = { before_compute = true }
    kube-proxy = {}
    coredns    = {}
    aws-ebs-csi-driver = {
      pod_identity_association = [{
        role_arn        = var.ebs_csi_role_arn
        service_account = "ebs-csi-controller-sa"
      }]
    }
  }
}

module "ready" {
  source   = "../../terraform/ready"
  function = var.ready_function_arn
  cluster  = module.eks.cluster_arn
  triggers = { issuer = module.eks.cluster_oidc_issuer_url }
}

# Whatever needs the access waits for the gate: a Helm release, or the cluster's Secret in Argo CD.
output "cluster_endpoint" {
  value      = module.eks.cluster_endpoint
  depends_on = [module.ready]
}
