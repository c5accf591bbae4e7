"""`python -m beam_sketches.cli`"""

from beam_sketches.cli.main import main

if __name__ == "__main__":
    main()
