"""The `mutation` campaign: measures how many mechanical mutants of published harnesses a default campaign notices."""
