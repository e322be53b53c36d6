"""``python -m skrobust.studies``."""

from skrobust.studies._cli import main

if __name__ == "__main__":
    raise SystemExit(main())
