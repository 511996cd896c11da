"""What each transformer area carries, what makes its peak, and how much more it could take."""
