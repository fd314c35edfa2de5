"""The blueprint: learned once from training rows, applied the same way ever after."""
