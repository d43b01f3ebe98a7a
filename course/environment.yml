# conda env create -f environment.yml; conda activate null-experts-labs; lmcourse lab
name: null-experts-labs
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - certifi
  - filelock>=3.13
  - huggingface_hub>=0.34
  - ipywidgets>=8.1
  - jupyterlab>=4.2
  - matplotlib-base>=3.9
  - numpy>=1.26
  - platformdirs>=4
  - psutil>=5.9
  - pydantic>=2.7
  - pytorch-cpu>=2.6
  - safetensors>=0.4.3
  - tiktoken>=0.11
  - tqdm>=4.66
  - transformers>=4.56
  - pip
  - pip:
      - --editable .
