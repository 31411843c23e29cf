"""Makes what users install. docs/install.md describes each package."""
