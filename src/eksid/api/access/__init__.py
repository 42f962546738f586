"""`who`: what is live on the clusters, ours or not, and who let each principal in."""
