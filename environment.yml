# conda env create -f environment.yml; conda activate null-experts-labs; lmcourse lab
name: null-experts-labs
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - certifi
  - filelock>=3.13
  - furo>=2024.8
  - huggingface_hub>=0.34
  - ipywidgets>=8.1
  - jinja2>=3.1
  - jupyterlab>=4.2
  - latex2mathml>=3.77
  - markdown-it-py>=3
  - matplotlib-base>=3.9
  - mdit-py-plugins>=0.4
  - myst-parser>=4
  - nbclient>=0.10
  - nbgrader>=0.9.5,<0.9.7
  - nh3>=0.3
  - numpy>=1.26
  - openpyxl>=3.1
  - pillow>=10
  - platformdirs>=4
  - psutil>=5.9
  - pydantic>=2.7
  - pygments>=2.15
  - python-dateutil>=2.9
  - python-tzdata
  - pytorch-cpu>=2.6
  - safetensors>=0.4.3
  - sphinx>=8.1
  - tiktoken>=0.11
  - tqdm>=4.66
  - transformers>=4.56
  - pip
  - pip:
      - --editable .
