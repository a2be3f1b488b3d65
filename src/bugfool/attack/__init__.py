"""The one attack loop and the four parts that it joins."""
