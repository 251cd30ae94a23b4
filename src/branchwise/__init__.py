"""Learn SCIP settings and a branching rule from a directory of similar mixed-integer programs.

`__init__.pyi` lists the exports. Each loads on first use, so solving never imports torch.
"""

import lazy_loader

from branchwise.pyomo_registration import register_with_pyomo

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
register_with_pyomo()
