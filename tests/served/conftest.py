from tests.served.llama_server import gpt2_folder, gpt2_gguf, llama_server

__all__ = ["gpt2_folder", "gpt2_gguf", "llama_server"]
