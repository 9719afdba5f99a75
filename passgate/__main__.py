import sys

from passgate.cli.main import main

sys.exit(main())
