"""What all sketches share: the contract that each one meets, the accumulator, and the frame of stored bytes."""
