name: rodfem
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - fenics-dolfinx=0.11
  - petsc=*=real*
  - mpich
  - slepc4py
  - scipy>=1.18
  - numba>=0.65
  - matplotlib-base>=3.11
  - tqdm
  - pip
