"""From columns to features: roles, transforms, encoding, baselines and trimming."""
