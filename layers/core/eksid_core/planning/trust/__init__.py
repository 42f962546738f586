"""Role trust policies: `verdicts` judges them, and `statements` writes ours."""
