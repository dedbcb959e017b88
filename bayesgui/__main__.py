import sys

if not sys.flags.safe_path:
    del sys.path[0]  # the current directory, from which no code is to be loaded

from bayesgui.cli import main

sys.exit(main())
