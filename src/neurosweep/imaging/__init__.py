"""Reading image files and preprocessing them."""
