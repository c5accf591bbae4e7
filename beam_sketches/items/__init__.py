"""What an item is, and how values and columns become 64-bit hashes.

>>> from beam_sketches.items.batches import batches
>>> [batch] = batches([1, 1.0, None, True], None, seed=9001)
>>> (batch.hashes >> 1).tolist(), batch.missing
([405753591161026837, 405753591161026837, 405753591161026837], 1)
"""
