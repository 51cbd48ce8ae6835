import sys

from benchmarks.faulting.command import main

sys.exit(main())
