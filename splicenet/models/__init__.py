"""The description of a network, and its plain PyTorch form."""
