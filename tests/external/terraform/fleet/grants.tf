resource "aws_eks_pod_identity_association" "reports" {
  cluster_name         = aws_eks_cluster.this["prod"].name
  namespace            = "bi"
  service_account      = "reports"
  role_arn             = aws_iam_role.this["reports"].arn
  target_role_arn      = "arn:aws:iam::444455556666:role/warehouse"
  disable_session_tags = true
}

resource "aws_eks_access_entry" "reports" {
  cluster_name  = aws_eks_cluster.this["prod"].name
  principal_arn = aws_iam_role.this["reports"].arn
  user_name     = "bi:{{SessionName}}"
}
