variable "team" {}
variable "path" {}
variable "trust" {}

resource "aws_iam_role" "this" {
  count              = 2
  name               = "${var.team}-${count.index}"
  path               = var.path
  assume_role_policy = var.trust
  tags               = { "eksid/pod-identity" = "${var.team}/app-${count.index}" }
}
