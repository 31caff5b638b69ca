import pytest
from support.stories import Story


@pytest.fixture
def story(tmp_path):
    return Story(tmp_path)
