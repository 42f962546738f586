variable "function" {
  type        = string
  description = "The ReadyFunctionArn output of the hub or spoke in the provider's account and region."
}

variable "role" {
  type        = string
  default     = null
  description = "The role whose grants to wait for: its ARN, or its name."
}

variable "cluster" {
  type        = string
  default     = null
  description = "The cluster whose grants to wait for: NAME, REGION/NAME, ACCOUNT/REGION/NAME or ARN."
}

variable "namespace" {
  type        = string
  default     = null
  description = "Judge only this namespace's grants."
}

variable "timeout" {
  type        = number
  default     = 300
  description = "Seconds to wait."

  validation {
    condition     = var.timeout > 0 && var.timeout <= 840
    error_message = "The timeout is at most 840 seconds. It must be above 0, since eksid first checks the grants."
  }
}

variable "triggers" {
  type        = map(string)
  default     = {}
  description = "Waits again when any of these change. Pass the role's tags."
}
