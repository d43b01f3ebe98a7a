"""The given models. Lab 1's is `tiny_gpt`. That of labs 2 to 6 is `moe`."""
