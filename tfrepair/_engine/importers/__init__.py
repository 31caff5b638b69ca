"""Other training logs, encoded as events so that the one pipeline can judge them."""
