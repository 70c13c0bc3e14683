"""The bundled scenarios. Data only."""
