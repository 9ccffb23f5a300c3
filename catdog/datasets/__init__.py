"""CIFAR-10, picture files and labelled folders, all as uint8 arrays."""
