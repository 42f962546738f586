"""What the HTML pages of `who` and `review` share."""
