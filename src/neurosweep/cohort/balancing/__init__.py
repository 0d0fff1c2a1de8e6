"""Class balancing as plans: tables of blends of real images."""
