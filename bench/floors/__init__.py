"""The least time that some work could take on a device, and how near the package comes."""
