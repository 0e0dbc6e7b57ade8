name: rodfem
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - fenics-dolfinx=0.11
  - petsc=*=real*
  - mpich
  - slepc4py
  - scipy
  - matplotlib-base
  - pip
