"""Network terms: their architectures, their training and the estimates beside them."""
