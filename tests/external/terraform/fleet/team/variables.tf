variable "cluster" { type = string }
variable "region" { type = string }
variable "roles" { type = map(string) }
