import gc
import os

# The libraries hold millions of objects, which the collector would otherwise walk again and again.
gc.set_threshold(50_000)

# The tests are many and small, and run side by side: threads would only get in each other's way.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"

# Triton reads this when it is first imported, which torch's compiler may do. No test runs on a GPU.
os.environ["TRITON_INTERPRET"] = "1"

# No test needs the network. Those of the default encoder take this back, and bring models of their own.
os.environ["RAOLOSS_ENCODER"] = "none"
