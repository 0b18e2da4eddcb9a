from ._model_file import load_model as load_model
from ._model_file import save_model as save_model
from ._tables.reading import read_table as read_table
