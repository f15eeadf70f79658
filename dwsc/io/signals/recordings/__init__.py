"""Long EDF, WFDB and WAV recordings, and cutting them into windows."""
