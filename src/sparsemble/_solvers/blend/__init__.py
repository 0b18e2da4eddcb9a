"""The blend: sparse and dense members on several views, averaged by their held-out errors."""
