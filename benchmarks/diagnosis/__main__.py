import sys

from benchmarks.diagnosis.scoring import main

sys.exit(main())
